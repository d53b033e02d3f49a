from .cleaning import cleaned as cleaned
from .job import TrainingJob as TrainingJob
