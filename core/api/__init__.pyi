from .batch import Draft as Draft
from .batch import Written as Written
from .components import Component as Component
from .settings import ADAPTER_FILE as ADAPTER_FILE
from .settings import CHAT_MODEL as CHAT_MODEL
from .settings import DEFAULT_MODEL as DEFAULT_MODEL
