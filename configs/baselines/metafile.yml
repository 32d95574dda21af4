Collections:
- Name: Baselines
  README: configs/baselines/README.md
Models:
- Name: deformable_detr_r50
  In Collection: Baselines
  Config: configs/baselines/deformable_detr_r50.py
  Metadata:
    Parameters: 40098888
    FLOPs: 158620000000
- Name: dino_r50
  In Collection: Baselines
  Config: configs/baselines/dino_r50.py
  Metadata:
    Parameters: 47542122
    FLOPs: 236900000000
- Name: faster_rcnn_r50
  In Collection: Baselines
  Config: configs/baselines/faster_rcnn_r50.py
  Metadata:
    Parameters: 41353306
    FLOPs: 181430000000
- Name: ppyoloe_s
  In Collection: Baselines
  Config: configs/baselines/ppyoloe_s.py
  Metadata:
    Parameters: 7612610
    FLOPs: 15760000000
- Name: ssd_mobilenetv2
  In Collection: Baselines
  Config: configs/baselines/ssd_mobilenetv2.py
  Metadata:
    Parameters: 3042876
    FLOPs: 5280000000
- Name: yolov3
  In Collection: Baselines
  Config: configs/baselines/yolov3.py
  Metadata:
    Parameters: 61529119
    FLOPs: 154550000000
- Name: yolov5s
  In Collection: Baselines
  Config: configs/baselines/yolov5s.py
  Metadata:
    Parameters: 7025023
    FLOPs: 15760000000
- Name: yolov7_tiny
  In Collection: Baselines
  Config: configs/baselines/yolov7_tiny.py
  Metadata:
    Parameters: 6017694
    FLOPs: 13030000000
- Name: yolov8n
  In Collection: Baselines
  Config: configs/baselines/yolov8n.py
  Metadata:
    Parameters: 3011222
    FLOPs: 8080000000
- Name: yolov8s
  In Collection: Baselines
  Config: configs/baselines/yolov8s.py
  Metadata:
    Parameters: 11136358
    FLOPs: 28430000000
- Name: fbrt_yolo_n
  In Collection: Baselines
  Config: configs/baselines/fbrt_yolo_n.py
  Metadata:
    Parameters: 854816
    FLOPs: 6640000000
- Name: mamba_yolo_t
  In Collection: Baselines
  Config: configs/baselines/mamba_yolo_t.py
  Metadata:
    Parameters: 5985726
    FLOPs: 16150000000
- Name: nanodet_m
  In Collection: Baselines
  Config: configs/baselines/nanodet_m.py
  Metadata:
    Parameters: 927338
    FLOPs: 2610000000
- Name: rfdetr_nano
  In Collection: Baselines
  Config: configs/baselines/rfdetr_nano.py
  Metadata:
    Parameters: 30147076
    FLOPs: 97540000000
- Name: rtdetr_l
  In Collection: Baselines
  Config: configs/baselines/rtdetr_l.py
  Metadata:
    Parameters: 32810442
    FLOPs: 111330000000
