# What the detector tells apart, and what each thing and room is for. Model-written.
# `looks` are the prompts that SigLIP compares a box with (default: the label); `names` are other words for it.
# After a change to a label or to `looks`, run `rana export --only namer`.
things:
  chair:
    looks: [chair, armchair, office chair, dining chair]
    names: [seat, easy chair]
    uses: [sit down, take a seat, rest my legs, my feet hurt from standing]
  couch:
    looks: [sofa, corner sofa]
    names: [settee]
    uses: [sit down comfortably, relax and unwind, put my feet up, curl up and lounge, rest my legs]
  bed:
    looks: [bed, bunk bed]
    uses: [go to sleep, take a nap, lie down, I am tired and sleepy, change the sheets, turn in for the night]
  toilet:
    names: [lavatory, loo, wc]
    uses: [pee, nature calls, relieve myself, my bladder is full, throw up, flush]
  tv:
    looks: [television, computer monitor]
    names: [tv monitor, telly, tv set, screen, monitor]
    uses: [watch a film or a movie, watch the news, watch my show or series, watch the football match, play video games]
  potted plant:
    looks: [potted plant, houseplant]
    names: [plant, flower pot]
    uses: [water the plants, look after the greenery, the leaves are wilting and the soil is dry, repot and prune]
  dining table:
    looks: [dining table]
    names: [table, kitchen table]
    uses: [sit down to eat a meal, lay the table for dinner, play a board game or cards, do a jigsaw puzzle]
  coffee table:
    uses: [put down my drink by the sofa]
  desk:
    names: [writing desk, workstation]
    uses: [get some work done, do my homework, write a letter, answer emails, do paperwork and pay the bills]
  wardrobe:
    names: [closet, armoire]
    uses: [get dressed, change my clothes, hang up my shirts and jacket, pick an outfit to wear, fetch a sweater]
  bookcase:
    names: [bookshelf, bookshelves, shelves]
    uses: [find a book to read, put a novel back, look something up in the dictionary]
  cabinet:
    looks: [cabinet, chest of drawers, sideboard]
    names: [cupboard, dresser, drawers]
    uses: [put things away in a drawer, store things]
  nightstand:
    names: [bedside table]
    uses: [leave my glasses beside the bed]
  kitchen counter:
    looks: [kitchen cabinet, kitchen counter]
    names: [counter, worktop, countertop]
    uses: [chop vegetables, make a sandwich, knead dough]
  oven:
    looks: [stove, oven]
    names: [cooker, hob]
    uses: [cook a meal, bake a cake, boil water, fry eggs, heat up soup, something is burning in the pan]
  refrigerator:
    names: [fridge, freezer]
    uses: [get a cold drink, get a snack, keep the milk and food cold, put the groceries away, get ice or ice cream]
  washing machine:
    names: [washer]
    uses: [do the laundry, wash my dirty clothes, I have no clean socks, my shirt is stained]
  sink:
    names: [washbasin, basin]
    uses: [wash my hands, brush my teeth, wash my face, my hands are dirty and sticky]
  bathtub:
    looks: [bathtub, shower]
    names: [bath, tub]
    uses: [take a shower, have a hot soak, wash my hair, I am sweaty and smelly]
  lamp:
    looks: [floor lamp, table lamp]
    uses: [switch on a light, it is too dark, change the bulb]
  radiator: {names: [heater], uses: ["I am cold, turn up the heating"]}
  mirror: {uses: [see how I look]}
  clock: {uses: [see what time it is]}
  trash can: {names: [bin, waste basket], uses: [throw away the rubbish]}
  microwave: {uses: [warm up leftovers]}
  dishwasher: {uses: [clean the dirty dishes]}
  coffee machine: {names: [coffee maker], uses: [make a coffee]}
  laptop: {names: [computer], uses: [go online]}
  printer: {uses: [print a document]}
  piano: {uses: [play music]}
  fireplace: {uses: [sit by the fire]}
  fire extinguisher: {uses: [put out a fire]}
  stool: {}
  vase: {}
  pillow: {names: [cushion]}
  curtain: {}
  suitcase: {uses: [pack for a trip]}
  cardboard box: {}
  toy: {}
  bottle: {}

# These only compete with the things, so that a bare wall is not given the least unlikely label.
background: [wall, floor, ceiling, door, doorway, window, painting on a wall, framed picture, rug, empty room, light switch,
  wall shelf, staircase, person, pet]

# `holds`: things that speak for the room.
rooms:
  kitchen:
    holds: [oven, refrigerator, kitchen counter, microwave, dishwasher, coffee machine]
    uses: [I am hungry, I am thirsty, get something to eat, get a glass of water, make tea or coffee, cook dinner,
      make breakfast or lunch, wash the dishes, unpack the groceries]
  bedroom:
    holds: [bed, wardrobe, nightstand]
    uses: [go to sleep, it is bedtime, I am exhausted, get changed, put on my pyjamas]
  bathroom:
    names: [restroom, washroom]
    holds: [toilet, bathtub, sink]
    uses: [freshen up, take a shower, brush my teeth, have a shave, put on make-up, use the toilet]
  living room:
    names: [lounge, sitting room]
    holds: [couch, coffee table, fireplace, piano]
    uses: [relax, entertain guests and visitors, hang out with family and friends, watch television]
  study:
    looks: [home office]
    names: [office]
    holds: [desk, bookcase, printer]
    uses: [work in peace, concentrate, join a video meeting, revise for an exam]
  dining room:
    holds: [dining table]
    uses: [dinner is served, eat a meal with the family]
  corridor:
    looks: [hallway, empty corridor]
    names: [hall, passage]

colours: [white, black, grey, brown, wooden, red, orange, yellow, green, blue, purple, pink]
