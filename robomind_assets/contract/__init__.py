"""What the table group is: names, schemas, codes and the robot's field map."""
