"""A LeRobot dataset, written with pyarrow and PyAV."""
