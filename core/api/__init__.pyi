from .components import Component as Component
from .step import Draft as Draft
from .step import Passage as Passage
