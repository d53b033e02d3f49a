from .served import ServedGenerator as ServedGenerator
