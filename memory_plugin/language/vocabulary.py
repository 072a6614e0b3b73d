"""The few word lists that search needs, in English, Spanish, German and Russian."""


def _words(text: str) -> frozenset[str]:
    return frozenset(text.split())


# Stop words. All lists apply to every text, so none holds a word that means something in another of
# these languages ("die", "war", "hat", "son", "sin").
ENGLISH = _words("""
    a about after again all also am an and any are aren as at be because been before being both but by
    can could couldn d did didn do does doesn doing done during each for from had hadn has hasn have haven
    having he her here hers herself him himself his how i if in into is isn it its itself just ll m me
    might more most must my myself no nor not of on or other our ours ourselves re s shall she should
    shouldn so some such t than that the their theirs them themselves then there these they this those to
    too until ve very was wasn we were weren what when where which while who whom whose why will with would
    wouldn you your yours yourself
""")

SPANISH = _words("""
    a al algo como cómo cual cuál cuando cuándo de del desde donde dónde el él ella ellas ellos en entre es
    esa ese eso esta está están estas este esto estos estoy fue ha han hasta he la las le les lo los más
    me mi mí mis muy ni no nos nosotros o para pero por porque que qué quien quién se si sí sobre su sus
    también te tu tú tus un una unas uno unos y ya yo
""")

GERMAN = _words("""
    aber als also am an auch auf aus bei bis das dass dein deine dem der des dich diese dieser dieses
    doch du ein eine einem einen einer eines er es für habe haben hatte ich ihm ihn ihr ihre im in ist
    kann mein meine meinem meinen meiner mich nach nicht noch nur oder schon sein seine sich sie sind so
    über um und uns unser vom von vor wann warum was welche wenn wer werden wie will wir wird wo zu zum zur
""")

RUSSIAN = _words("""
    а бы был была были было быть в вам вас во вот все всё вы где да для до его ее её если есть еще ещё же
    за и из или им их к как какая какие какой ко когда кто ли меня мне мой моя мы на нам нас не нет ни но
    ну о об он она они оно от по при про с со так там тебе тебя то тоже только тут ты у уже чем что чтобы
    эта эти это этот я
""")

# English forms that a stemmer cannot take back to their word.
IRREGULAR = dict(
    pair.split(":")
    for pair in _words("""
    ate:eat became:become began:begin begun:begin bought:buy broke:break broken:break brought:bring
    built:build came:come caught:catch children:child chose:choose chosen:choose drank:drink drawn:draw
    drew:draw driven:drive drove:drive eaten:eat feet:foot fell:fall felt:feel flew:fly flown:fly
    forgot:forget forgotten:forget fought:fight found:find gave:give given:give gone:go got:get gotten:get
    grew:grow grown:grow heard:hear held:hold hid:hide kept:keep knew:know known:know learnt:learn
    left:leave lent:lend lost:lose made:make meant:mean men:man met:meet paid:pay ran:run rode:ride
    said:say sang:sing sat:sit saw:see seen:see sent:send slept:sleep sold:sell spent:spend spoke:speak
    spoken:speak stole:steal stolen:steal stood:stand sung:sing swam:swim taken:take taught:teach
    teeth:tooth thought:think threw:throw thrown:throw told:tell took:take understood:understand went:go
    woke:wake women:woman won:win wore:wear worn:wear written:write wrote:write
""")
)

# One line for each month and each weekday, from January and from Monday.
MONTHS = (
    "january enero januar январь",
    "february febrero februar февраль",
    "march marzo märz март",
    "april abril апрель",
    "may mayo mai май мая мае",
    "june junio juni июнь",
    "july julio juli июль",
    "august agosto август",
    "september septiembre сентябрь",
    "october octubre oktober октябрь",
    "november noviembre ноябрь",
    "december diciembre dezember декабрь",
)
WEEKDAYS = (
    "monday lunes montag понедельник",
    "tuesday martes dienstag вторник",
    "wednesday miércoles mittwoch среду",
    "thursday jueves donnerstag четверг",
    "friday viernes freitag пятница",
    "saturday sábado samstag суббота",
    "sunday domingo sonntag воскресенье",
)
OTHER_TIMES = """
    yesterday today tonight tomorrow ago recently since week weekend month year
    ayer anoche hoy mañana semana año gestern heute morgen woche wochenende monat jahr
    вчера сегодня завтра назад недавно неделя выходные месяц год
"""
