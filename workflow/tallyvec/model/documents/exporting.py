"""`Model.export` writes the documents or their terms through this module."""

from tallyvec.model.documents.table import DocumentTable
from tallyvec.model.documents.terms import DocumentTerms
from tallyvec.model.stored.run import StoredRun
from tallyvec.model.stored.side import StoredSide

_TABLES: dict[str, type[DocumentTable | DocumentTerms]] = {"documents": DocumentTable, "document-terms": DocumentTerms}


def table_named(run: StoredRun, what: str | None) -> DocumentTable | DocumentTerms | None:
    """Return the table of a run, slice or group that `what` names, or None if it names another result."""
    table = _TABLES.get((what or "").lower().replace("_", "-"))
    return table(run, run.members if isinstance(run, StoredSide) else None) if table else None
