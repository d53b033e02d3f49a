def write_card(schema): pass
