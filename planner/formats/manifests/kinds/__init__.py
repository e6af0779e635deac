"""How each kind's controller makes pods of it. One file an operator; `roles.py` lists them."""
