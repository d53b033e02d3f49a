"""`Pipeline`: writing, labelling and evaluating documents."""
