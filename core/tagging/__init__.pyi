from .features import Encoded as Encoded
from .features import Reader as Reader
from .network import Frame as Frame
from .network import Tagger as Tagger
from .training import TaggerTrainer as TaggerTrainer
