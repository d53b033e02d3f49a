from .cleaning import cleaned as cleaned
from .job import TrainingJob as TrainingJob
from .marks import MODEL_WRITTEN as MODEL_WRITTEN
from .marks import has_human_labels as has_human_labels
from .marks import mark_of as mark_of
