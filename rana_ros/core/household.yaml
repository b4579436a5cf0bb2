# What the detector tells apart, and what each thing and room is for. Model-written.
# `looks` are the prompts that SigLIP compares a box with (default: the label); `names` are other words for it.
# `uses` complete "I want to"; `cues` are other things that people say when they need it.
# `width_m` parts kinds that the detector takes for each other. Pictures and windows pass for a kind that is `mimicked`,
# so it gets a second look. A `screen` is wide, and dark if it hangs like a picture.
# After a change to a label or to `looks`, run `rana export --only namer`.
things:
  chair:
    width_m: [0.25, 1.2]
    looks: [chair, armchair, office chair, dining chair]
    names: [seat, easy chair, recliner]
    uses: [sit down, take a seat, rest my legs, take the weight off my feet, sit somewhere quiet and cosy, sit down to put on my shoes]
    cues: [my feet hurt, I can't stand any longer, my knees and back ache, I feel dizzy and need to sit]
  couch:
    width_m: [1.1, 4.0]
    looks: [sofa, corner sofa]
    names: [settee, loveseat]
    uses: [sit down comfortably, relax and unwind, put my feet up, curl up under a blanket, sprawl out and lounge,
      sink into something soft, sit and chat, chill out]
  bed:
    width_m: [0.65, 3.0]
    looks: [bed, bunk bed]
    names: [mattress]
    uses: [go to sleep, take a nap, lie down, change the sheets, turn in for the night, get under the covers, hit the hay,
      tuck the children in, get some rest]
    cues: [I am tired and sleepy, I am worn out and drained, I can't keep my eyes open, I keep yawning, I feel ill with a fever or a headache,
      it is late and I get up early, the duvet and the pillows]
  toilet:
    width_m: [0.28, 0.8]
    names: [lavatory, loo, wc]
    uses: [pee, relieve myself, throw up, go potty, spend a penny, do a number two, replace the toilet roll]
    cues: [nature calls, my bladder is full, I am bursting and can't hold it, my stomach is upset, it won't flush]
  tv:
    width_m: [0.3, 2.5]
    mimicked: true
    screen: true
    looks: [television, computer monitor]
    names: [tv monitor, telly, tv set, screen, monitor]
    uses: [watch a film or a movie, watch the news, watch my show, binge a series, watch the football match,
      play video games, watch cartoons, change the channel, stream something on Netflix]
    cues: [the game is about to start, the next episode is on, my programme is starting]
  potted plant:
    mimicked: true
    looks: [potted plant, houseplant]
    names: [plant, flower pot, fern, ficus, palm]
    uses: [water the plants, look after the greenery, repot and prune, give it some fertiliser, fill the watering can]
    cues: [the leaves are wilting, the soil is dry]
  dining table:
    looks: [dining table]
    names: [table, kitchen table, dinner table]
    uses: [sit down to eat a meal, lay out the plates and cutlery, play a board game, play cards, do a jigsaw puzzle,
      clear away the plates]
    cues: [the food is ready so let's eat, the takeaway has arrived]
  coffee table:
    names: [low table]
    uses: [put down my drink, set out snacks for the guests]
  desk:
    names: [writing desk, workstation]
    uses: [get some work done, do my homework, write a letter, answer emails, do the paperwork, pay the bills and do my taxes,
      type up a report, set up my laptop, draw and colour]
    cues: [I have a deadline]
  wardrobe:
    names: [closet, armoire]
    uses: [get dressed, change my clothes, hang up my shirts, pick an outfit to wear, fetch a sweater or a jacket,
      put the clean clothes away, find my suit or dress]
  bookcase:
    names: [bookshelf, bookshelves, shelves]
    uses: [find a book to read, put a novel back, look something up in the dictionary, pick a story]
  cabinet:
    looks: [cabinet, chest of drawers, sideboard]
    names: [cupboard, dresser, drawer]
    uses: [put things away out of sight, store things]
  nightstand:
    names: [bedside table, night table, bedside cabinet]
    uses: [set the alarm clock]
  kitchen counter:
    looks: [kitchen cabinet, kitchen counter]
    names: [counter, worktop, countertop]
    uses: [chop vegetables and onions, make a sandwich, knead dough]
  oven:
    looks: [stove, oven]
    names: [cooker, hob, cooktop, burner, gas range]
    uses: [cook a meal, bake a cake, boil some pasta, fry eggs, heat up soup, stir the pot]
    cues: [something is burning in the pan, did I leave the gas on]
  refrigerator:
    names: [fridge, freezer, icebox]
    uses: [get a cold drink, get a snack, keep the milk cold, put the groceries away, get ice or ice cream,
      chill the wine, grab a beer, eat the leftovers]
    cues: [is there any milk or cheese or butter left]
  washing machine:
    names: [washer]
    uses: [do the laundry, wash my dirty clothes, put a load on, add detergent and softener]
    cues: [I have no clean socks, my shirt is stained, the laundry basket or hamper is full, the spin cycle has finished]
  sink:
    names: [washbasin, basin, tap, faucet]
    uses: [wash my hands, brush and floss my teeth, splash water on my face, rinse it off]
    cues: [my hands are dirty and sticky]
  bathtub:
    looks: [bathtub, shower]
    names: [bath, tub]
    uses: [take a shower, have a long hot soak with bubbles, wash my hair, get scrubbed clean]
    cues: [the dog is filthy and needs a wash, I am sweaty and smelly, I am covered in mud]
  lamp:
    looks: [floor lamp, table lamp]
    names: [reading light]
    uses: [switch on a light, change the bulb]
    cues: [it is too dark to see]
  radiator: {names: [heater], uses: [turn up the heating], cues: [I am cold]}
  mirror: {uses: [see how I look]}
  clock: {uses: [see what time it is]}
  trash can: {names: [bin, waste basket], uses: [throw away the rubbish]}
  microwave: {}
  dishwasher: {}
  coffee machine: {names: [coffee maker]}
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

# `holds`: things that nearly every such room has, and few others.
rooms:
  kitchen:
    holds: [oven, refrigerator, kitchen counter]
    uses: [get something to eat, get a glass of water, make tea or coffee, put the kettle on, cook dinner,
      make breakfast, make lunch, wash the dishes and pans, unpack the groceries, make toast, warm up some milk]
    cues: [I am hungry, I am starving, I am thirsty, my throat is dry, my stomach is rumbling, I need caffeine]
  bedroom:
    holds: [bed, wardrobe, nightstand]
    uses: [go to sleep, get changed, put on my pyjamas, call it a night]
    cues: [it is bedtime, I am exhausted]
  bathroom:
    names: [restroom, washroom, powder room]
    holds: [toilet, bathtub, sink]
    uses: [freshen up, get washed, brush my teeth, have a shave, put on make-up, use the facilities]
  living room:
    names: [lounge, sitting room, family room, front room]
    holds: [couch, coffee table]
    uses: [relax, watch a film, watch television, entertain guests and visitors, hang out with family and friends]
  study:
    looks: [home office]
    names: [office]
    holds: [desk]
    uses: [work in peace, concentrate, join a video meeting, revise for an exam]
  dining room:
    names: [dining area]
    holds: [dining table]
    uses: [eat a meal with the family]
    cues: [dinner is served]
  corridor:
    looks: [hallway, empty corridor]
    names: [hall, passage]

colours: [white, black, grey, brown, wooden, red, orange, yellow, green, blue, purple, pink]

# Demands nearer in meaning to these than to anything that has been seen get "goal not found".
elsewhere: [garage, garden, yard, patio, terrace, balcony, basement, cellar, attic, shed, workshop, gym, swimming pool, sauna,
  greenhouse, elevator, lobby, playground, park, beach, cinema, pharmacy, supermarket, airport, station, hospital, car, pool table]
idle: [stop, wait here, cancel that, be quiet, "yes", okay, hello, good morning, thank you, how are you, who are you, never mind, what a nice day, the weather today, tell me a joke,
  that was funny, my favourite thing, I like you, I forgot what I was saying, go outdoors, play a sport, work out and lift weights,
  play a musical instrument, catch a train or a flight, go on holiday, repair the car, see animals, go to the bank,
  go swimming or sailing, see a doctor, go shopping in town, play outside]
