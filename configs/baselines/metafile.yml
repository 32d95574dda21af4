Collections:
- Name: Upstream baselines
  README: configs/baselines/README.md
Models:
- Name: deformable_detr_r50
  In Collection: Upstream baselines
  Config: configs/baselines/deformable_detr_r50.py
  Metadata:
    Parameters: 40098888
    FLOPs: 158620000000
- Name: dino_r50
  In Collection: Upstream baselines
  Config: configs/baselines/dino_r50.py
  Metadata:
    Parameters: 47542122
    FLOPs: 236900000000
- Name: faster_rcnn_r50
  In Collection: Upstream baselines
  Config: configs/baselines/faster_rcnn_r50.py
  Metadata:
    Parameters: 41353306
    FLOPs: 181430000000
- Name: ppyoloe_s
  In Collection: Upstream baselines
  Config: configs/baselines/ppyoloe_s.py
  Metadata:
    Parameters: 7612610
    FLOPs: 15760000000
- Name: ssd_mobilenetv2
  In Collection: Upstream baselines
  Config: configs/baselines/ssd_mobilenetv2.py
  Metadata:
    Parameters: 3042876
    FLOPs: 5280000000
- Name: yolov3
  In Collection: Upstream baselines
  Config: configs/baselines/yolov3.py
  Metadata:
    Parameters: 61529119
    FLOPs: 154550000000
- Name: yolov5s
  In Collection: Upstream baselines
  Config: configs/baselines/yolov5s.py
  Metadata:
    Parameters: 7025023
    FLOPs: 15760000000
- Name: yolov7_tiny
  In Collection: Upstream baselines
  Config: configs/baselines/yolov7_tiny.py
  Metadata:
    Parameters: 6017694
    FLOPs: 13030000000
- Name: yolov8n
  In Collection: Upstream baselines
  Config: configs/baselines/yolov8n.py
  Metadata:
    Parameters: 3011222
    FLOPs: 8080000000
- Name: yolov8s
  In Collection: Upstream baselines
  Config: configs/baselines/yolov8s.py
  Metadata:
    Parameters: 11136358
    FLOPs: 28430000000
