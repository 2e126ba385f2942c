-- Tensors in nested tables: finding them, and making the same nest around others.
local core = require "hop.core"
local deeper = require "hop.nesting"
local values = require "hop.values"

local is_tensor = core.functions.is_tensor
local tree = {}

-- A table that is held twice is walked twice, so a few tables can have exponentially many leaves.
local MAX_LEAVES = 65536

---@class hop.Leaf
---@field tensor hop.Tensor
---@field keys any[] the way to it from the list
---@field name string as a message shows it

local function spell_key(key)
  local is_name = type(key) == "string" and key:find "^[%a_][%w_]*$"
  return is_name and "." .. key or "[" .. values.describe(key) .. "]"
end

local function refuse_too_many(caller)
  values.refuse(caller, "there are too many float tensors: the limit is %d", MAX_LEAVES)
end

---How many places hold a float tensor, found with one visit to each table.
---@param counts table<table, integer> of the tables that have been visited
---@return integer
local function count_leaves(caller, node, counts, depth)
  if not counts[node] then
    local count = 0
    counts[node] = 0 -- a table that holds itself is refused later
    for _, child in pairs(node) do
      if type(child) == "table" then
        count = count + count_leaves(caller, child, counts, deeper(caller, depth))
      elseif is_tensor(child) and values.is_live(child) and values.is_float(child) then
        count = count + 1
      end
    end
    counts[node] = math.min(count, MAX_LEAVES + 1)
  end
  return counts[node]
end

---The float tensors in a list of values, in an order that is the same in every run.
---@param caller string
---@param list any[]
---@param noun string what an entry of the list is called
---@return hop.Leaf[]
function tree.leaves(caller, list, noun)
  local leaves, keys, ancestors, has_none, is_counted = {}, {}, {}, {}, false
  local function descend(node, name, depth)
    if ancestors[node] then
      values.refuse(caller, "%s is a table that holds itself", name)
    end
    if has_none[node] == false and not is_counted then -- walking to the limit would take seconds
      is_counted = true
      if count_leaves(caller, list, {}, 0) > MAX_LEAVES then
        refuse_too_many(caller)
      end
    end
    ancestors[node] = true
    local children, before = {}, #leaves
    for key, child in pairs(node) do
      children[key] = (type(child) == "table" or is_tensor(child)) and child or nil
    end
    for _, key in ipairs(values.sorted_keys(children)) do
      local child, child_name = children[key], name and name .. spell_key(key) or noun .. " " .. key
      keys[#keys + 1] = key
      if type(child) == "table" then
        if not has_none[child] then
          descend(child, child_name, deeper(caller, depth))
        end
      elseif values.is_float(values.need_tensor(caller, child_name, child)) then
        if #leaves == MAX_LEAVES then
          refuse_too_many(caller)
        end
        leaves[#leaves + 1] = { tensor = child, keys = { values.unpack(keys) }, name = child_name }
      end
      keys[#keys] = nil
    end
    ancestors[node], has_none[node] = nil, #leaves == before
  end
  descend(list, nil, 0)
  return leaves
end

---What another nest has in a leaf's place.
---@param list any[]
---@param leaf hop.Leaf
---@return any
function tree.find(list, leaf)
  ---@type any
  local node = list
  for _, key in ipairs(leaf.keys) do
    if type(node) ~= "table" then
      return nil
    end
    node = node[key]
  end
  return node
end

---Looks leaves up by their places. Their names would not do, since two keys may be shown alike.
---@param leaves hop.Leaf[]
---@return fun(like: hop.Leaf): integer? position of the one in the same place
function tree.index(leaves)
  local root = { children = {} }
  for i, leaf in ipairs(leaves) do
    local node = root
    for _, key in ipairs(leaf.keys) do
      node.children[key] = node.children[key] or { children = {} }
      node = node.children[key]
    end
    node.position = i
  end
  return function(like)
    local node = root
    for _, key in ipairs(like.keys) do
      node = node and node.children[key]
    end
    return node and node.position
  end
end

local function copy(node, blank)
  local twin, metatable = {}, not blank and getmetatable(node)
  for key, child in pairs(node) do
    twin[key] = not blank and child
  end
  return type(metatable) == "table" and setmetatable(twin, metatable) or twin
end

---The same nest with `replacements` for its leaves. Only the tables that lead to one are copied.
---@param list any[]
---@param leaves hop.Leaf[]
---@param replacements any[]
---@param blank? boolean puts false in place of all else
---@param on_copy? fun(copy: table, original: table)
---@return any[]
function tree.replace(list, leaves, replacements, blank, on_copy)
  local root = copy(list, blank)
  for i, leaf in ipairs(leaves) do
    local old, new, keys = list, root, leaf.keys
    for depth = 1, #keys - 1 do
      local key = keys[depth]
      old = old[key]
      if not new[key] or rawequal(new[key], old) then
        new[key] = copy(old, blank)
        if on_copy then
          on_copy(new[key], old)
        end
      end
      new = new[key]
    end
    new[keys[#keys]] = replacements[i]
  end
  return root
end

return tree
