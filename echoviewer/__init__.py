"""The echoviewer application: command line, window and figures."""
