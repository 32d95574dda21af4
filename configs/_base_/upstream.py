# List this before a base such as `mmdet::...`, so that any script can read the config: MMEngine cannot find packages
# until mmuav has adapted it. An import statement would switch the config to MMEngine's other syntax.
__import__("mmuav.registry")
