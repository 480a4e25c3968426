"""How an instrument turned a field into numbers, as far as the numbers themselves show it."""
