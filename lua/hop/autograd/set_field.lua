-- An assignment that hop.compile records. It ignores those in hop's own code, but it treats this
-- one file as a user's.

---@param t table
---@param key any
---@param value any
return function(t, key, value)
  t[key] = value
end
