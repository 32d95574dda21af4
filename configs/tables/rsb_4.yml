title: RSB-YOLOv11, Table 4
paper_data: CBD
recipe: rsb_yolov11
rows:
- {name: RT-DETR, config: rtdetr_l, own_recipe: true, paper: {parameters: 31.99, gflops: 103.4, mAP_50: 0.786, mAP: 0.4, f1: 0.7399}}
- {name: FBRT-YOLO, config: fbrt_yolo_n, paper: {parameters: 0.9, gflops: 6.7, mAP_50: 0.898, mAP: 0.541, f1: 0.872}}
- {name: Mamba-YOLO, config: mamba_yolo_t, paper: {parameters: 5.98, gflops: 13.6, mAP_50: 0.921, mAP: 0.557, f1: 0.8926}}
- {name: YOLOv3 (substitute), config: yolov3, own_recipe: true, paper: {parameters: 8.67, gflops: 12.9, mAP_50: 0.887, mAP: 0.492, f1: 0.8742}}
- {name: YOLOv5s, config: yolov5s, paper: {parameters: 7.01, gflops: 15.8, mAP_50: 0.924, mAP: 0.552, f1: 0.902}}
- {name: YOLOv7-tiny, config: yolov7_tiny, paper: {parameters: 6.02, gflops: 13.2, mAP_50: 0.917, mAP: 0.534, f1: 0.891}}
- {name: YOLOv8n, config: yolov8n, paper: {parameters: 3.01, gflops: 8.1, mAP_50: 0.896, mAP: 0.535, f1: 0.8727}}
- {name: YOLOv8s, config: yolov8s, paper: {parameters: 11.13, gflops: 28.4, mAP_50: 0.911, mAP: 0.565, f1: 0.8865}}
- {name: YOLOv10n, config: yolov10n, paper: {parameters: 2.7, gflops: 8.2, mAP_50: 0.883, mAP: 0.517, f1: 0.8623}}
- {name: YOLOv10s, config: yolov10s, paper: {parameters: 8.04, gflops: 24.4, mAP_50: 0.907, mAP: 0.542, f1: 0.8804}}
- {name: YOLOv11n, config: yolov11, paper: {parameters: 2.59, gflops: 6.4, mAP_50: 0.906, mAP: 0.533, f1: 0.8698}}
- {name: YOLOv11s, config: yolov11s, paper: {parameters: 9.41, gflops: 21.3, mAP_50: 0.912, mAP: 0.557, f1: 0.8817}}
- {name: YOLOv12n, config: yolov12n, paper: {parameters: 2.56, gflops: 6.3, mAP_50: 0.886, mAP: 0.522, f1: 0.8467}}
- {name: YOLOv12s, config: yolov12s, paper: {parameters: 9.23, gflops: 21.2, mAP_50: 0.91, mAP: 0.553, f1: 0.8776}}
- {name: RSB-YOLOv11, config: rsb_yolov11, paper: {parameters: 2.34, gflops: 10.7, mAP_50: 0.943, mAP: 0.577, f1: 0.913}}
