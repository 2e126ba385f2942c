require("spec.luajit.dialect").install()
require "spec.support.setup"
