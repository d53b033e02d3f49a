from .sampling import top_tokens as top_tokens
from .served import ServedGenerator as ServedGenerator
