"""The schedule and the sensors. Only the sensor that launches nothing is on by default."""
