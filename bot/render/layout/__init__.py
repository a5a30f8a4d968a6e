"""The one layout of a result, as sections. Each front end emits them in its own markup."""
