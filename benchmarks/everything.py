def everything():
    pass
