from .counts import POSITION_BINS as POSITION_BINS
from .counts import position_bin as position_bin
from .schema import Label as Label
