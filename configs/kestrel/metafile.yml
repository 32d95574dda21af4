Collections:
- Name: Kestrel
  README: configs/kestrel/README.md
Models:
- Name: kestrel_n
  In Collection: Kestrel
  Config: configs/kestrel/kestrel_n.py
  Metadata:
    Parameters: 270106
    FLOPs: 2330000000
  Results:
  - Task: Object Detection
    Dataset: DUT-small, 10 min on 2 cores, 3 seeds
    Metrics:
      AP50: 0.7
      AP: 0.408
  - Task: Object Detection
    Dataset: Flying Objects, 5 min
    Metrics:
      AP50: 0.694
      AP: 0.43
- Name: kestrel_n_sky
  In Collection: Kestrel
  Config: configs/kestrel/kestrel_n_sky.py
  Metadata:
    Parameters: 270394
    FLOPs: 2390000000
- Name: kestrel_s
  In Collection: Kestrel
  Config: configs/kestrel/kestrel_s.py
  Metadata:
    Parameters: 3055195
    FLOPs: 2330000000
  Results:
  - Task: Object Detection
    Dataset: DUT-small, 6,400 steps
    Metrics:
      AP50: 0.653
      AP: 0.375
