from .monitor import Cancelled as Cancelled
from .monitor import Monitor as Monitor
from .params import Params as Params
from .structures import Structure as Structure
