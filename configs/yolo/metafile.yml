Collections:
- Name: YOLOv10, YOLOv11 and YOLOv12
  README: configs/yolo/README.md
Models:
- Name: yolov10n
  In Collection: YOLOv10, YOLOv11 and YOLOv12
  Config: configs/yolo/yolov10n.py
  Metadata:
    Parameters: 2707804
    FLOPs: 6590000000
- Name: yolov10n_cbam
  In Collection: YOLOv10, YOLOv11 and YOLOv12
  Config: configs/yolo/yolov10n_cbam.py
  Metadata:
    Parameters: 2730348
    FLOPs: 6600000000
- Name: yolov10n_rescbam
  In Collection: YOLOv10, YOLOv11 and YOLOv12
  Config: configs/yolo/yolov10n_rescbam.py
  Metadata:
    Parameters: 2730348
    FLOPs: 6600000000
- Name: yolov10s
  In Collection: YOLOv10, YOLOv11 and YOLOv12
  Config: configs/yolo/yolov10s.py
  Metadata:
    Parameters: 8067884
    FLOPs: 21530000000
- Name: yolov11s
  In Collection: YOLOv10, YOLOv11 and YOLOv12
  Config: configs/yolo/yolov11s.py
  Metadata:
    Parameters: 9428550
    FLOPs: 21420000000
- Name: yolov12n
  In Collection: YOLOv10, YOLOv11 and YOLOv12
  Config: configs/yolo/yolov12n.py
  Metadata:
    Parameters: 2568422
    FLOPs: 7300000000
- Name: yolov12n_cbam
  In Collection: YOLOv10, YOLOv11 and YOLOv12
  Config: configs/yolo/yolov12n_cbam.py
  Metadata:
    Parameters: 2585206
    FLOPs: 7310000000
- Name: yolov12n_rescbam
  In Collection: YOLOv10, YOLOv11 and YOLOv12
  Config: configs/yolo/yolov12n_rescbam.py
  Metadata:
    Parameters: 2585206
    FLOPs: 7310000000
- Name: yolov12s
  In Collection: YOLOv10, YOLOv11 and YOLOv12
  Config: configs/yolo/yolov12s.py
  Metadata:
    Parameters: 9253894
    FLOPs: 23170000000
