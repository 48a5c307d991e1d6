"""These names have moved."""

from tallyvec.stages.shared.facts import ContextFacts, UsageFacts

__all__ = ["ContextFacts", "UsageFacts"]
