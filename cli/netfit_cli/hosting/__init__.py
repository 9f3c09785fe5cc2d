"""Running the service: its processes, its data folder and its Redis."""
