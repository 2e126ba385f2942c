local case_table = require "hop.bench.case_table"
local records = require("hop.ops").records

describe("a case table", function()
  local PLAIN = "op,direction,dtype,shape,pads\npad,fwd,float16,3 40,1 2 0 -1\n"
  local PAD = {
    row = 0,
    record = records.pad,
    direction = "fwd",
    dtype = "float16",
    sample = { x = { 3, 40 }, pads = { { 1, 2 }, { 0, -1 } } },
    layout = "contiguous",
    distribution = "uniform",
  }

  for form, text in pairs({
    ["plain text"] = PLAIN,
    ["no last newline"] = PLAIN:sub(1, -2),
    ["a byte order mark and CRLF"] = "\u{FEFF}" .. PLAIN:gsub("\n", "\r\n"),
    ["carriage returns alone"] = PLAIN:gsub("\n", "\r"),
    ["semicolons"] = "sep=;\n" .. PLAIN:gsub(",", ";"),
    ["tabs"] = PLAIN:gsub(",", "\t"),
    ["quotes"] = PLAIN:gsub("[^,\n]+", '"%0"'),
    ["capitals and spaces"] = PLAIN:upper():gsub(",", " , "),
    ["a title, a comment and empty rows"] = "My cases\n\n" .. PLAIN .. ",,,,\n# the end\n\n",
    ["brackets, and a shape with an x"] = PLAIN:gsub("3 40,.*", '3x40,"[[1, 2], [0, -1]]"'),
    ["a header that repeats"] = PLAIN .. PLAIN:match ".-\n",
    ["other columns, in another order"] = "note,pads,shape,dtype,direction,op\n"
      .. '"a, ""b""\nc",1 2 0 -1,3 40.0,float16,fwd,pad\n',
  }) do
    it("is read from " .. form, function()
      assert.same({ PAD }, (case_table.parse(text)))
    end)
  end

  for message, row in pairs({
    ["line 3: op must be one of .* got 'pat'"] = "pat,fwd,float16,3,1 1",
    ["line 3: dtype is empty"] = "pad,fwd,,3,1 1",
    ["line 3: pads is empty"] = "pad,fwd,float16,3",
    ["line 3: give indices_shape a column and a value"] = "gather,fwd,float16,3",
    ["line 3: shape must be plain integers .* got '1,024'"] = 'pad,fwd,float16,"1,024",1 1',
    ["line 3: shape must be plain integers .* got '1 024'"] = "pad,fwd,float16,1 024,1 1",
    ["line 3: shape must be plain integers .* got '1.000'"] = "pad,fwd,float16,1.000,1 1",
    ["line 3: pads must be a plain number.* got '%(1%)'"] = "pad,fwd,float16,3,(1)",
    ["line 3: shape must have no negative length, got '%-3'"] = "pad,fwd,float16,-3,1 1",
    ["line 3: pads needs two amounts for each axis, got '1'"] = "pad,fwd,float16,3,1",
    ["line 3: the row has more cells than the header"] = "pad,fwd,float16,3,1 1,7",
    ["line 3: a quote is never closed"] = 'pad,fwd,float16,"3,1 1',
  }) do
    it("is refused with " .. message, function()
      assert.error_matches(function()
        case_table.parse(PLAIN .. row)
      end, message)
    end)
  end

  for cells, sample in pairs({
    ["amax,AXES,Keep-Dims,keepdims,count|3 4,0 1,,FALSE,1"] = {
      x = { 3, 4 },
      axes = { 0, 1 },
      keepdims = false,
      count = true,
    },
    ["trace,k|3 4,-1"] = { x = { 3, 4 }, offset = -1 },
    ["matrix_diag,align,padding_value|4,left_left,-inf"] = {
      d = { 4 },
      align = "LEFT_LEFT",
      padding_value = -math.huge,
    },
    ["matrix_set_diag,k|2 3 5,0 1"] = { x = { 2, 3, 5 }, d = { 2, 2, 3 }, k = { 0, 1 } },
    ["gather,axes,indices_shape|3 7,-1,[]"] = {
      params = { 3, 7 },
      indices = { bound = 7 },
      axis = 1,
      batch_dims = 0,
    },
    ["eq,b|3 4,true"] = { a = { 3, 4 }, b = true },
    ["gather,indices|3 4,2"] = { params = { 3, 4 }, indices = 2, axis = 0, batch_dims = 0 },
    ["eq,b|3 4,0.5"] = { a = { 3, 4 }, b = 0.5 },
  }) do
    it("sets options and inputs from " .. cells, function()
      local op, columns, row = cells:match "^([%w_]+),(.*)|(.*)$"
      local case = case_table.parse(("op,shape,%s\n%s,%s"):format(columns, op, row))[1]
      for _, input in ipairs(case.record.inputs) do
        if type(case.sample[input]) == "table" then
          case.sample[input].within, case.sample[input].among = nil, nil
        end
      end
      assert.same(sample, case.sample)
    end)
  end

  it("reads a decimal comma, unless it may part thousands", function()
    local header = "op;shape;pads;value\n"
    assert.equal(0.5, case_table.parse(header .. "pad;3;1 1;0,5")[1].sample.value)
    assert.error_matches(function()
      case_table.parse(header .. "pad;3;1 1;1,024")
    end, "line 2: value must be a plain number, such as 1234.5, got '1,024'")
  end)

  for cells, message in pairs({
    ["gather,indices_shape,indices_bound|3,2,[]"] = "indices_bound must be one length",
    ["gather,indices_shape,indices_bound|3,2,1 2"] = "indices_bound must be one length",
    ["exp,device_us,noise|3,1,nan"] = "noise must be a number from 0 up, got 'nan'",
    ["gather,indices_shape,axis|3,2,true"] = "gather: axis must be",
    ["gather,indices_shape,batch_dims|3,2,false"] = "gather: batch_dims must be",
    ["matrix_set_diag,k|3 3,true"] = "matrix_set_diag: k must be",
    ["matrix_set_diag,k|3 3,[]"] = "matrix_set_diag: k must be",
  }) do
    it("names what is wrong with " .. cells, function()
      local op, columns, row = cells:match "^([%w_]+),(.*)|(.*)$"
      assert.error_matches(function()
        local case = case_table.parse(("op,shape,%s\n%s,%s"):format(columns, op, row))[1]
        require("hop.bench.workload").build(case, "cpu").call()
      end, message)
    end)
  end

  it("trims a long cell of spaces", function()
    assert.same({ PAD }, (case_table.parse(PLAIN .. (" "):rep(1e6))))
  end)

  it("is refused without a header, or in UTF-16", function()
    assert.error_matches(function()
      case_table.parse "pad,fwd,float16,3"
    end, "found no header with the columns op, direction, dtype, shape")
    assert.error_matches(function()
      case_table.parse(PLAIN:gsub(".", "%0\0"))
    end, "save it as CSV UTF%-8")
  end)

  it("holds all of MIOpen's cases", function()
    local cases = case_table.read "scripts/bench/cases/miopen.csv"
    assert.equal(455, #cases)
    assert.equal(454, cases[455].row)
    assert.same({ 34, 4 }, cases[1].sample.x)
  end)
end)
