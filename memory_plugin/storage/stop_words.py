"""Words too common to search for.

All lists apply to every text, so none holds a word that means something in another of these languages
("die", "war", "hat", "son", "sin").
"""


def _words(text: str) -> frozenset[str]:
    return frozenset(text.split())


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
