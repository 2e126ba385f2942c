-- `hopsh check`.
return require "hop.commands.checking"("check", "Compares ops with their references.")
