from ._files.source import TableFile as TableFile
from ._files.stream import TableResult as TableResult
from ._findings import TableWarning as TableWarning
from ._io import read as read
from ._io import write as write
from ._model import ByRow as ByRow
from ._scalar import estimate as estimate
from ._scalar import predict as predict
