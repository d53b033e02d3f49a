"""The built-in schemas, each a folder of data, and the corpora that they were trained on."""
