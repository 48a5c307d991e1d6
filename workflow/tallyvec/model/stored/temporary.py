from tallyvec.model.drafts import TemporaryFolder

__all__ = ["TemporaryFolder"]
