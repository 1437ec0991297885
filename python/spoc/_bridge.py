"""All that the native module uses of this package."""

from ._arrays import Borrowed, plain
from ._display import Outputs
from ._errors import BadValue, exception
from ._results import as_kind_of
from ._streams import current_stream

__all__ = ["BadValue", "Borrowed", "Outputs", "as_kind_of", "current_stream", "exception", "plain"]
