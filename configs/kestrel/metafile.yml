Collections:
- Name: Kestrel
  README: configs/kestrel/README.md
Models:
- Name: kestrel_n
  In Collection: Kestrel
  Config: configs/kestrel/kestrel_n.py
  Metadata:
    Parameters: 270106
    FLOPs: 2330000000
- Name: kestrel_n_sky
  In Collection: Kestrel
  Config: configs/kestrel/kestrel_n_sky.py
  Metadata:
    Parameters: 270106
    FLOPs: 2330000000
- Name: kestrel_s
  In Collection: Kestrel
  Config: configs/kestrel/kestrel_s.py
  Metadata:
    Parameters: 619994
    FLOPs: 4680000000
