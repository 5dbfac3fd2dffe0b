"""Commands and views, written once, and the surfaces that translate them."""
