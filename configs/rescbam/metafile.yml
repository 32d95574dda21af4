Collections:
- Name: YOLOv11-ResCBAM
  README: configs/rescbam/README.md
Models:
- Name: rescbam_yolov11
  In Collection: YOLOv11-ResCBAM
  Config: configs/rescbam_yolov11.py
  Metadata:
    Parameters: 2691532
    FLOPs: 10260000000
  Results:
  - Task: Object Detection
    Dataset: DUT-small, 1,500 steps of the fast recipe, 3 seeds
    Metrics:
      AP50: 0.639
      AP: 0.392
- Name: rescbam_after_downsampling
  In Collection: YOLOv11-ResCBAM
  Config: configs/rescbam/rescbam_after_downsampling.py
  Metadata:
    Parameters: 2678340
    FLOPs: 10260000000
- Name: rescbam_baseline
  In Collection: YOLOv11-ResCBAM
  Config: configs/rescbam/rescbam_baseline.py
  Metadata:
    Parameters: 2590409
    FLOPs: 6370000000
  Results:
  - Task: Object Detection
    Dataset: DUT-small, 1,500 steps of the fast recipe, 3 seeds
    Metrics:
      AP50: 0.608
      AP: 0.358
- Name: rescbam_cbam
  In Collection: YOLOv11-ResCBAM
  Config: configs/rescbam/rescbam_cbam.py
  Metadata:
    Parameters: 2614873
    FLOPs: 6390000000
  Results:
  - Task: Object Detection
    Dataset: DUT-small, 1,500 steps of the fast recipe
    Metrics:
      AP50: 0.612
      AP: 0.364
- Name: rescbam_in_neck
  In Collection: YOLOv11-ResCBAM
  Config: configs/rescbam/rescbam_in_neck.py
  Metadata:
    Parameters: 2695124
    FLOPs: 10270000000
- Name: rescbam_no_p2
  In Collection: YOLOv11-ResCBAM
  Config: configs/rescbam/rescbam_no_p2.py
  Metadata:
    Parameters: 2614873
    FLOPs: 6390000000
  Results:
  - Task: Object Detection
    Dataset: DUT-small, 1,500 steps of the fast recipe
    Metrics:
      AP50: 0.626
      AP: 0.369
- Name: rescbam_p2_only
  In Collection: YOLOv11-ResCBAM
  Config: configs/rescbam/rescbam_p2_only.py
  Metadata:
    Parameters: 2667068
    FLOPs: 10250000000
  Results:
  - Task: Object Detection
    Dataset: DUT-small, 1,500 steps of the fast recipe, 3 seeds
    Metrics:
      AP50: 0.653
      AP: 0.395
