from .files import read_lines as read_lines
from .hub import model_config as model_config
from .hub import model_digest as model_digest
from .storage import digest as digest
from .storage import write_text as write_text
from .weights import load_weights as load_weights
from .weights import read_about as read_about
