# The project of docs/start.md. It needs no warehouse and no profile.
name: shop
profile: shop
