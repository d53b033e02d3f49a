from .clean import without_outlet as without_outlet
from .language import is_english as is_english
from .sentences import is_whole as is_whole
from .sentences import openers as openers
from .sentences import split_sentences as split_sentences
from .vocabulary import Vocabulary as Vocabulary
from .windows import token_windows as token_windows
from .words import english as english
