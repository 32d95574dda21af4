Collections:
- Name: Fast recipe
  README: configs/fast/README.md
Models:
- Name: rescbam_yolov11_fast
  In Collection: Fast recipe
  Config: configs/fast/rescbam_yolov11_fast.py
  Metadata:
    Parameters: 2691532
    FLOPs: 10260000000
- Name: rsb_yolov11_fast
  In Collection: Fast recipe
  Config: configs/fast/rsb_yolov11_fast.py
  Metadata:
    Parameters: 2344606
    FLOPs: 10620000000
- Name: yolov11_fast
  In Collection: Fast recipe
  Config: configs/fast/yolov11_fast.py
  Metadata:
    Parameters: 2590214
    FLOPs: 6370000000
