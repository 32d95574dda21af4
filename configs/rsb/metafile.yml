Collections:
- Name: RSB-YOLOv11
  README: configs/rsb/README.md
Models:
- Name: rsb_yolov11
  In Collection: RSB-YOLOv11
  Config: configs/rsb_yolov11.py
  Metadata:
    Parameters: 2344606
    FLOPs: 10620000000
  Results:
  - Task: Object Detection
    Dataset: DUT-small, 1,500 steps of the fast recipe, 3 seeds
    Metrics:
      AP50: 0.648
      AP: 0.388
- Name: yolov11
  In Collection: RSB-YOLOv11
  Config: configs/yolov11.py
  Metadata:
    Parameters: 2590214
    FLOPs: 6370000000
  Results:
  - Task: Object Detection
    Dataset: DUT-small, 1,500 steps of the fast recipe, 3 seeds
    Metrics:
      AP50: 0.608
      AP: 0.358
- Name: rsb_b_rvb
  In Collection: RSB-YOLOv11
  Config: configs/rsb/rsb_b_rvb.py
  Metadata:
    Parameters: 2288870
    FLOPs: 5790000000
  Results:
  - Task: Object Detection
    Dataset: DUT-small, 1,500 steps of the fast recipe
    Metrics:
      AP50: 0.567
      AP: 0.342
- Name: rsb_c_rc
  In Collection: RSB-YOLOv11
  Config: configs/rsb/rsb_c_rc.py
  Metadata:
    Parameters: 2358853
    FLOPs: 6720000000
  Results:
  - Task: Object Detection
    Dataset: DUT-small, 1,500 steps of the fast recipe
    Metrics:
      AP50: 0.634
      AP: 0.378
- Name: rsb_cbam
  In Collection: RSB-YOLOv11
  Config: configs/rsb/rsb_cbam.py
  Metadata:
    Parameters: 2303570
    FLOPs: 9750000000
- Name: rsb_csa_deep
  In Collection: RSB-YOLOv11
  Config: configs/rsb/rsb_csa_deep.py
  Metadata:
    Parameters: 2302118
    FLOPs: 9760000000
- Name: rsb_csa_shallow
  In Collection: RSB-YOLOv11
  Config: configs/rsb/rsb_csa_shallow.py
  Metadata:
    Parameters: 2333710
    FLOPs: 10610000000
- Name: rsb_d_sbifpn
  In Collection: RSB-YOLOv11
  Config: configs/rsb/rsb_d_sbifpn.py
  Metadata:
    Parameters: 2729782
    FLOPs: 10740000000
  Results:
  - Task: Object Detection
    Dataset: DUT-small, 1,500 steps of the fast recipe
    Metrics:
      AP50: 0.653
      AP: 0.409
- Name: rsb_e_rc_rvb
  In Collection: RSB-YOLOv11
  Config: configs/rsb/rsb_e_rc_rvb.py
  Metadata:
    Parameters: 2342254
    FLOPs: 6670000000
  Results:
  - Task: Object Detection
    Dataset: DUT-small, 1,500 steps of the fast recipe
    Metrics:
      AP50: 0.643
      AP: 0.373
- Name: rsb_f_rvb_sbifpn
  In Collection: RSB-YOLOv11
  Config: configs/rsb/rsb_f_rvb_sbifpn.py
  Metadata:
    Parameters: 2291222
    FLOPs: 9740000000
  Results:
  - Task: Object Detection
    Dataset: DUT-small, 1,500 steps of the fast recipe
    Metrics:
      AP50: 0.663
      AP: 0.404
- Name: rsb_g_rc_sbifpn
  In Collection: RSB-YOLOv11
  Config: configs/rsb/rsb_g_rc_sbifpn.py
  Metadata:
    Parameters: 2637534
    FLOPs: 11320000000
  Results:
  - Task: Object Detection
    Dataset: DUT-small, 1,500 steps of the fast recipe
    Metrics:
      AP50: 0.683
      AP: 0.416
- Name: rsb_mlca
  In Collection: RSB-YOLOv11
  Config: configs/rsb/rsb_mlca.py
  Metadata:
    Parameters: 2328298
    FLOPs: 10510000000
- Name: rsb_msca
  In Collection: RSB-YOLOv11
  Config: configs/rsb/rsb_msca.py
  Metadata:
    Parameters: 2375590
    FLOPs: 10890000000
- Name: rsb_narrow
  In Collection: RSB-YOLOv11
  Config: configs/rsb/rsb_narrow.py
  Metadata:
    Parameters: 2304683
    FLOPs: 9820000000
- Name: rsb_scsa
  In Collection: RSB-YOLOv11
  Config: configs/rsb/rsb_scsa.py
  Metadata:
    Parameters: 2332870
    FLOPs: 10490000000
- Name: rsb_wide
  In Collection: RSB-YOLOv11
  Config: configs/rsb/rsb_wide.py
  Metadata:
    Parameters: 2328262
    FLOPs: 10490000000
