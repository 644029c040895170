"""The research recipes, each named as its folder in `recipes/` is. Nothing else imports them."""
