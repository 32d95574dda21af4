"""MMDetection 3.3.0 asks every dense head about its `loss_cls` while predicting, and SSD's head has none."""


def let_ssd_predict() -> None:
    from mmdet.models.dense_heads import SSDHead

    SSDHead.loss_cls = None
