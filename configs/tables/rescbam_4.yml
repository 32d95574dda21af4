title: YOLOv11-ResCBAM, Table 4
paper_data: a set of drones, birds and airplanes
recipe: rescbam_yolov11
rows:
- {name: Baseline, config: rescbam_baseline, paper: {precision: 0.942, recall: 0.932, mAP_50: 0.969, mAP: 0.783}}
- {name: +CBAM, config: rescbam_cbam, paper: {precision: 0.945, recall: 0.925, mAP_50: 0.958, mAP: 0.793}}
- {name: +ResCBAM, config: rescbam_no_p2, paper: {precision: 0.968, recall: 0.921, mAP_50: 0.969, mAP: 0.845}}
- {name: +P2, config: rescbam_p2_only}
- {name: +ResCBAM+P2, config: rescbam_yolov11, paper: {precision: 0.968, recall: 0.921, mAP_50: 0.969, mAP: 0.845}}
