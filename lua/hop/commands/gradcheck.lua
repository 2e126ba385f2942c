-- `hopsh gradcheck`.
return require "hop.commands.checking"("gradcheck", "Compares backwards with finite differences.")
