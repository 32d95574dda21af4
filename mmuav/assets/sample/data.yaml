train: images/train
val: images/val
names:
- airplane
- bird
- drone
- helicopter
