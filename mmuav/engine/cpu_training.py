def speed_up(model):
    return model
