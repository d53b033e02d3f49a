from .spec import ADAPTER_FILE as ADAPTER_FILE
