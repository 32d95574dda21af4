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
    Dataset: DUT-small, 10 min on a CPU, 3 seeds
    Metrics:
      AP50: 0.703
      AP: 0.425
  - Task: Object Detection
    Dataset: Flying Objects, 5 min from scratch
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
    Dataset: DUT-small, 10 min on a CPU, 3 seeds
    Metrics:
      AP50: 0.75
      AP: 0.459
