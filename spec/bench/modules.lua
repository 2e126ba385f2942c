-- Loads a module of the benchmark as its scripts do.
return function(name)
  local path = package.path
  package.path = "scripts/?.lua;" .. path
  local module = require("bench." .. name)
  package.path = path
  return module
end
