"""Where judging meets the store and the world: the engine, its backends, and what runs beside them."""
