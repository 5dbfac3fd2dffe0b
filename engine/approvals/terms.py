"""The keys of `approval`, which skills and policies share."""

from pydantic import BaseModel, ConfigDict


class Approval(BaseModel):
    """Who must agree, and on what terms."""

    model_config = ConfigDict(frozen=True, extra="forbid", use_attribute_docstrings=True)

    editable: tuple[str, ...] | None = None
    """The arguments that an approver may change. By default all of a model's own call, and none
    of a tool step's."""
